/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* kernel.h has what is needed. */
