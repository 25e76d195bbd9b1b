// SPDX-License-Identifier: GPL-2.0
/*
 * A part of the debug kernel, where it takes the place of stack_trace_save() for KASAN, kmemleak
 * and the DMA API's checker. They save a trace for each allocation and each mapping. The kernel's
 * unwinder makes seven calls for each frame, and calls are what an emulator is slowest at.
 */
#include <linux/stacktrace.h>
#include <asm/stacktrace.h>

/* Saves the return addresses on the current stack. In an interrupt, that is the handler's. */
unsigned int stack_trace_save(unsigned long *store, unsigned int size, unsigned int skipnr)
{
	struct stack_frame *frame = __builtin_frame_address(0);
	struct stack_info stack;
	unsigned int nr = 0;

	if (!get_stack_info_noinstr((unsigned long *)frame, current, &stack))
		return 0;
	while (nr < size) {
		struct stack_frame *next = frame->next_frame;

		if (skipnr)
			skipnr--;
		else
			store[nr++] = frame->return_address;
		/* Entry code ends the chain with an odd pointer. */
		if (next <= frame || (unsigned long)next & 1 ||
		    !on_stack(&stack, next, sizeof(*next)))
			break;
		frame = next;
	}
	return nr;
}
