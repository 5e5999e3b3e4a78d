/* All of nccl-net-weft/libnccl-net.so, which is there for its name alone. See alias.h. */
typedef int not_empty;
