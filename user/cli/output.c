// SPDX-License-Identifier: LGPL-2.1-or-later
/* Output, as text or JSON. Process and device names are chosen by others, and stay text. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "cli.h"

bool json;
static bool in_list, in_row, any_row;

/* In a @word, blanks are escaped too, so that a line splits at them. */
void print_text(FILE *file, const char *text, bool word)
{
	if (word && !*text)
		fputc('-', file);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c < ' ' + word || *c > '~' || (word && *c == '\\'))
			fprintf(file, "\\x%02x", *c);
		else
			fputc(*c, file);
	}
}

void die(int status, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (in_list)
		list_end();
	fflush(stdout);
	fputs("xrma: ", stderr);
	print_text(stderr, text, false);
	fputc('\n', stderr);
	exit(status);
}

/* A name need not be UTF-8, so each byte stands for the character of its number. */
static void print_json(const char *text)
{
	putchar('"');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			printf("\\u%04x", *c);
		else
			putchar(*c);
	}
	putchar('"');
}

/* Outside a list, each JSON object has a line of its own. */
void list_begin(void)
{
	in_list = true;
	any_row = false;
	if (json)
		putchar('[');
}

void list_end(void)
{
	in_list = false;
	if (json)
		puts("]");
}

static void field(const char *name)
{
	if (!json)
		printf("%s%s ", in_row ? " " : "", name);
	else
		printf("%s\"%s\":", in_row ? "," : in_list && any_row ? ",{" : "{", name);
	in_row = true;
}

void row_text(const char *name, const char *text)
{
	field(name);
	if (json)
		print_json(text);
	else
		print_text(stdout, text, true);
}

void row_number(const char *name, uint64_t value)
{
	field(name);
	printf("%" PRIu64, value);
}

void row_real(const char *name, double value)
{
	field(name);
	printf("%.*f", value < 1 ? 4 : 2, isfinite(value) ? value : 0);
}

/* The @names need no escaping. */
void row_counts(const char *name, const char * const *names, const uint64_t *counts, size_t nr)
{
	field(name);
	fputs(json ? "{" : "", stdout);
	for (size_t i = 0; i < nr; i++)
		printf(json ? "%s\"%s\":%" PRIu64 : "%s%s:%" PRIu64, i ? "," : "", names[i],
		       counts[i]);
	fputs(json ? "}" : "", stdout);
}

void row_end(void)
{
	if (json)
		fputs(in_row ? "}" : "{}", stdout);
	if (!json || !in_list)
		putchar('\n');
	in_row = false;
	any_row = true;
}
