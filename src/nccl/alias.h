#ifndef WEFT_NCCL_ALIAS_H
#define WEFT_NCCL_ALIAS_H

/*
 * NCCL 2.28.3 to 2.29.7 forget NCCL_NET_PLUGIN when their last communicator goes. The next one
 * opens libnccl-net.so, and so gets another plugin or sockets. This loads an empty library of that
 * name which depends on weft, so that the look-up leads here again.
 */
void alias_open(void);

#endif
