/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#define array_index_nospec(index, size)	((index) < (size) ? (index) : 0)
