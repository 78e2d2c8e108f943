/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_MODULE_H
#define BRAIDCTL_MODULE_H

int module_explain(void);

#endif
