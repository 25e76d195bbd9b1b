// SPDX-License-Identifier: GPL-2.0
/* without_thp COMMAND...: even a collapse gets it no transparent huge page. */
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	return argc < 2 || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) || execv(argv[1], argv + 1);
}
