/* SPDX-License-Identifier: GPL-2.0 */
/* The one header that a test includes. With HELPERS_ONLY, it leaves out the kselftest harness. */
#ifndef HELPERS_H
#define HELPERS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xrma.h>

#include "actor.h"
#include "action.h"
#include "machine.h"
#include "memory.h"
#include "rounds.h"
#include "fixture.h"

#endif /* HELPERS_H */
