#ifndef WEFT_NCCL_PROPERTIES_H
#define WEFT_NCCL_PROPERTIES_H

#include <nccl/net.h>

enum nccl_result properties_v6(int device, struct nccl_properties_v6 *properties);
enum nccl_result properties_v7(int device, struct nccl_properties_v7 *properties);
enum nccl_result properties_v8(int device, struct nccl_properties_v8 *properties);
enum nccl_result properties_v9(int device, struct nccl_properties_v9 *properties);
enum nccl_result properties_v11(int device, struct nccl_properties_v11 *properties);
enum nccl_result properties_v12(int device, struct nccl_properties_v12 *properties);

#endif
