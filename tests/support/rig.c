#include "support/rig.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#include "rigs/softefa/include/softefa.h"
#include "support/check.h"

#define RIG(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

bool rig_is_present(void)
{
	return RIG(softefa_counter);
}

int64_t rig_nic_count(int nic, const char *name)
{
	int64_t count = RIG(softefa_counter)(nic, name);

	CHECK_INT(count, >=, 0);
	return count;
}

int64_t rig_count(const char *name)
{
	return rig_nic_count(SOFTEFA_ALL_NICS, name);
}

void rig_inject(const char *format, ...)
{
	char rules[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(rules, sizeof(rules), format, arguments);
	va_end(arguments);
	CHECK_OK(RIG(softefa_inject)(rules));
}
