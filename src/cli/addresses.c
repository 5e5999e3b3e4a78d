#include "cli/addresses.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <stddef.h>

void addresses_write(struct json *json)
{
	struct ifaddrs *interfaces = NULL;
	char text[NI_MAXHOST];

	getifaddrs(&interfaces);
	json_begin_array(json, "addresses");
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
		if (at->ifa_addr && !getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), text,
						 sizeof(text), NULL, 0, NI_NUMERICHOST))
			json_string(json, NULL, text);
	json_end_array(json);
	freeifaddrs(interfaces);
}
