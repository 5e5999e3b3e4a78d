#include "support/properties.h"

#include <stdalign.h>
#include <string.h>

#include "support/check.h"

enum { VERSIONS = NEWEST_VERSION - OLDEST_VERSION + 1, ABSENT = -1, GUARD = 64, LARGEST = 128 };

#define FIELD(name) #name, offsetof(struct properties, name), sizeof((struct properties){ 0 }.name)

static const int struct_sizes[VERSIONS] = { 48, 56, 64, 104, 104, 112, LARGEST };

static const struct field {
	const char *name;
	size_t place, size;
	int offsets[VERSIONS];
} fields[] = {
	{ FIELD(name), { 0, 0, 0, 0, 0, 0, 0 } },
	{ FIELD(pci_path), { 8, 8, 8, 8, 8, 8, 8 } },
	{ FIELD(guid), { 16, 16, 16, 16, 16, 16, 16 } },
	{ FIELD(memories), { 24, 24, 24, 24, 24, 24, 24 } },
	{ FIELD(reg_is_global), { ABSENT, ABSENT, 28, 28, 28, 28, 28 } },
	{ FIELD(force_flush), { ABSENT, ABSENT, ABSENT, 32, 32, 32, 32 } },
	{ FIELD(speed), { 28, 28, 32, 36, 36, 36, 36 } },
	{ FIELD(port), { 32, 32, 36, 40, 40, 40, 40 } },
	{ FIELD(latency), { 36, 36, 40, 44, 44, 44, 44 } },
	{ FIELD(max_comms), { 40, 40, 44, 48, 48, 48, 48 } },
	{ FIELD(max_recvs), { 44, 44, 48, 52, 52, 52, 52 } },
	{ FIELD(device_type), { ABSENT, 48, 52, 56, 56, 56, 56 } },
	{ FIELD(device_version), { ABSENT, 52, 56, 60, 60, 60, 60 } },
	{ FIELD(member_count), { ABSENT, ABSENT, ABSENT, 64, 64, 64, 64 } },
	{ FIELD(first_member), { ABSENT, ABSENT, ABSENT, 68, 68, 68, 68 } },
	{ FIELD(max_p2p_bytes), { ABSENT, ABSENT, ABSENT, 88, 88, 88, 104 } },
	{ FIELD(max_coll_bytes), { ABSENT, ABSENT, ABSENT, 96, 96, 96, 112 } },
	{ FIELD(max_multi_request), { ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, 104, 120 } },
	{ FIELD(rail), { ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, 124 } },
	{ FIELD(plane), { ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, 126 } },
};

struct properties properties_of(const struct net *net, int device)
{
	alignas(8) unsigned char guarded[GUARD + LARGEST + GUARD];
	unsigned char *bytes = guarded + GUARD;
	int column = net->version - OLDEST_VERSION;
	struct properties properties = { 0 };

	memset(guarded, JUNK, sizeof(guarded));
	CHECK_OK(net->table->get_properties(device, bytes));
	CHECK(is_junk(guarded, GUARD) && is_junk(bytes + struct_sizes[column], GUARD));

	for (const struct field *field = fields; field < fields + LENGTH(fields); field++) {
		int offset = field->offsets[column];

		if (offset == ABSENT)
			continue;
		if (is_junk(bytes + offset, field->size))
			FAIL("v%d leaves %s unwritten", net->version, field->name);
		memcpy((char *)&properties + field->place, bytes + offset, field->size);
	}
	return properties;
}
