/* The ways in which the software EFA's stand-ins let the CPU map GPU memory. */
#ifndef SUPPORT_MAPPINGS_H
#define SUPPORT_MAPPINGS_H

#include <stdbool.h>

/* Before the plugin chooses its way. GDRCopy cannot be taken away again. */
void mappings_offer(bool by_dmabuf, bool by_gdrcopy);

/* GDRCopy's sessions, pins and mappings that are open. */
int mappings_gdrcopy_objects(void);

/* Once all GPU memory is freed: fails the case if any is still mapped or pinned. */
void mappings_check_none(void);

#endif
