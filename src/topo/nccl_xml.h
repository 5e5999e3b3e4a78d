/* Describes, in the format of NCCL_TOPO_FILE, what NCCL would get wrong from sysfs. */
#ifndef WEFT_TOPO_NCCL_XML_H
#define WEFT_TOPO_NCCL_XML_H

#include "topo/groups.h"

/* Sets *xml to a text that the caller frees, or to NULL if none is needed. False without memory. */
bool nccl_xml_make(const struct layout *layout, char **xml);

#endif
