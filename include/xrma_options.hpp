/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * XRMA_OPTIONS() for C++11 and later. xrma.h includes this.
 *
 * C++ has no compound literals, and takes designators only from C++20 on, and only in order. So
 * here XRMA_OPTIONS() turns each of its arguments into an assignment. Each place that uses it has
 * one struct for each thread, which stays as it is until that thread passes there again.
 */
#ifndef XRMA_OPTIONS_HPP
#define XRMA_OPTIONS_HPP

extern "C++" {

/* Lets a string literal be assigned to an array of @size bytes. */
template <size_t size> struct xrma_text_ {
	void *array;

	template <size_t length> void operator=(const char (&text)[length])
	{
		static_assert(length - 1 <= size, "the string is too long for this option");
		memcpy(array, text, length - 1);
	}
};

struct xrma_options_ : xrma_options {
	xrma_text_<sizeof(xrma_options::device)> device;
	xrma_text_<sizeof(xrma_options::secret)> secret;

	xrma_options_() : xrma_options(), device{xrma_options::device}, secret{xrma_options::secret}
	{
		size = sizeof(xrma_options);
	}
};

}

#define XRMA_SET4_(to, a, b, c, d) ((void)(to a), (void)(to b), (void)(to c), (void)(to d))
#define XRMA_SET_(to, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, more, ...)	\
	static_assert(sizeof(#more) == 1, "XRMA_OPTIONS() takes up to 20 fields");		\
	XRMA_SET4_(to, a, b, c, d), XRMA_SET4_(to, e, f, g, h), XRMA_SET4_(to, i, j, k, l),	\
	XRMA_SET4_(to, m, n, o, p), XRMA_SET4_(to, q, r, s, t)

#define XRMA_OPTIONS(...) ([&]() -> xrma_options * {					\
	static thread_local xrma_options xrma_kept_;					\
	xrma_options_ xrma_new_;							\
											\
	XRMA_SET_(xrma_new_, __VA_ARGS__, , , , , , , , , , , , , , , , , , , , , );	\
	return &(xrma_kept_ = xrma_new_);						\
}())

#endif /* XRMA_OPTIONS_HPP */
