/* The plugin that belongs to this command. */
#ifndef WEFT_CLI_OWN_PLUGIN_H
#define WEFT_CLI_OWN_PLUGIN_H

#define OWN_PLUGIN "libnccl-net-weft.so"

/* Beside the program, as in a build directory; else where it installs; else the loader's. */
const char *own_plugin(void);

#endif
