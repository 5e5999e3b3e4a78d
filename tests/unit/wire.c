/* Pins the released wire format. A change that fails here needs a new WIRE_VERSION. */
#include "transport/wire.h"

#include <stddef.h>
#include <string.h>

#include "base/hash.h"
#include "unit/unit.h"

UNIT_TEST(immediate_has_its_documented_bits)
{
	const struct immediate fields = { 0xabcdef, 5, 8, 2, 0x12345678 };
	struct immediate back = immediate_unpack(UINT64_C(0x12345678bdabcdef));

	EXPECT(immediate_pack(fields) == UINT64_C(0x12345678bdabcdef));
	EXPECT(!memcmp(&back, &fields, sizeof(fields)));
}

UNIT_TEST(tag_has_its_documented_bits)
{
	EXPECT(wire_tag(0xf1234567, UINT64_C(0xfffabcde), 3) == UINT64_C(0x00031234567abcde));
}

UNIT_TEST(messages_have_their_documented_layout)
{
	const struct wire_buffer buffer = { 1, 2, 3, .cookie = 0x060504, .key_slot = 7 };
	const uint8_t bytes[] = { 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 5, 6, 7 };

	EXPECT(sizeof(buffer) == sizeof(bytes) &&
	       !memcmp(bytes, (const void *)&buffer, sizeof(bytes)));
	EXPECT(sizeof(struct wire_header) == 12 && sizeof(struct wire_eager) == 16);
	EXPECT(sizeof(struct wire_filled) == 20 && sizeof(struct wire_close) == 20);
	EXPECT(offsetof(struct wire_greeting, host) == 56);
	EXPECT(offsetof(struct wire_greeting, terms) == 120);
	EXPECT(offsetof(struct wire_greeting, nics) == 304);
	EXPECT(offsetof(struct wire_greeting, addresses) == 432);
	EXPECT(sizeof(struct wire_empty) == 20 && sizeof(struct wire_done) == 28);
	EXPECT(sizeof(struct wire_stripe) == 16);
	EXPECT(offsetof(struct wire_handle, addresses) == 28);
	EXPECT(offsetof(struct wire_handle, host) == 92);
	EXPECT(offsetof(struct wire_handle, checksum) == 116);
	EXPECT(hash_bytes("a", 1) == 0xe40c292c);
}
