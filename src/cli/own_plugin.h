/* The plugin that belongs to this command. */
#ifndef WEFT_CLI_OWN_PLUGIN_H
#define WEFT_CLI_OWN_PLUGIN_H

#define OWN_PLUGIN "libnccl-net-weft.so"

/*
 * Beside the program, as in a build directory; or in ../lib, as in a wheel; or where it installs.
 * If it is in none of those, the bare name leaves it to the loader.
 */
const char *own_plugin(void);

#endif
