/* Pins the released wire format. A change that fails here needs a new WIRE_VERSION. */
#include "wire/wire.h"

#include <stddef.h>
#include <string.h>

#include "base/hash.h"
#include "support/random.h"
#include "unit/unit.h"
#include "wire/addresses.h"

UNIT_TEST(immediate_has_its_documented_bits)
{
	const struct immediate fields = { 0xabcdef, 5, 8, 0x12345678 };
	struct immediate back = immediate_unpack(UINT64_C(0x123456783dabcdef));

	EXPECT(immediate_pack(fields) == UINT64_C(0x123456783dabcdef));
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
	EXPECT(offsetof(struct wire_greeting, host) == 76);
	EXPECT(offsetof(struct wire_greeting, job_settings) == 140);
	EXPECT(offsetof(struct wire_greeting, nics) == 336);
	EXPECT(offsetof(struct wire_greeting, addresses) == 464);
	EXPECT(sizeof(struct wire_written) == 24 && sizeof(struct wire_done) == 28);
	EXPECT(sizeof(struct wire_stripe) == 16);
	EXPECT(offsetof(struct wire_handle, addresses) == 30);
	EXPECT(offsetof(struct wire_handle, version) == 4);
	EXPECT(offsetof(struct wire_handle, family) == 8 && wire_family(7) != 7);
	EXPECT(offsetof(struct wire_handle, host) == 92);
	EXPECT(offsetof(struct wire_handle, checksum) == 116);
	EXPECT(hash_bytes("a", 1) == 0xe40c292c);
}

static unsigned int count_after_round_trip(const struct addresses *addresses)
{
	struct wire_handle handle;
	struct addresses back;

	addresses_pack(addresses, &handle);
	EXPECT(addresses_unpack(&handle, &back));
	EXPECT(back.rails == addresses->rails && back.size == addresses->size);
	EXPECT(!memcmp(back.of_rail, addresses->of_rail, back.count * sizeof(back.of_rail[0])));
	return back.count;
}

/* A link-local address made from the MAC, a queue pair's number, and a random key. */
UNIT_TEST(handle_holds_four_addresses_of_efa)
{
	static const int varying[] = { 8, 9, 10, 13, 14, 15, 16, 20, 21, 22, 23 };
	struct addresses addresses = { .rails = 8, .count = 8, .size = 32 };

	for (unsigned int rail = 0; rail < addresses.rails; rail++) {
		uint8_t *address = addresses.of_rail[rail];

		address[0] = address[12] = 0xfe;
		address[1] = 0x80;
		address[11] = 0xff;
		address[17] = (uint8_t)rail;
		for (size_t i = 0; i < sizeof(varying) / sizeof(varying[0]); i++)
			address[varying[i]] = (uint8_t)(1 + rail + i);
	}
	EXPECT(count_after_round_trip(&addresses) == 4);
	memset(addresses.of_rail[0], 0, 2 * sizeof(addresses.of_rail[0]));
	EXPECT(count_after_round_trip(&addresses) == 6);
}

UNIT_TEST(any_addresses_come_out_of_a_handle_as_they_went_in)
{
	uint64_t state = 1;

	for (int round = 0; round < 2000; round++) {
		struct addresses addresses = { .size = 1 + random_below(&state, MAX_ADDRESS) };
		unsigned int variety = 1 + random_below(&state, 255);

		addresses.rails = addresses.count = 1 + random_below(&state, MAX_RAILS);

		unsigned int first = random_below(&state, addresses.rails);

		for (unsigned int rail = first; rail < addresses.rails; rail++)
			for (unsigned int i = 0; i < addresses.size; i++)
				addresses.of_rail[rail][i] =
					i % 3 ? random_below(&state, variety) : 9;
		EXPECT(count_after_round_trip(&addresses) > first);
	}
}

UNIT_TEST(handle_whose_addresses_overrun_it_is_refused)
{
	const struct wire_handle sound = {
		.address_size = 32, .address_count = 2, .rails = 2, .live_rails = 3
	};
	struct wire_handle handles[] = { sound, sound, sound, sound, sound, sound };
	struct addresses addresses;

	EXPECT(addresses_unpack(&sound, &addresses));
	memset(handles[0].addresses, 0xaa, sizeof(handles[0].addresses));
	handles[1].address_size = MAX_ADDRESS + 1;
	handles[2].rails = MAX_RAILS + 1;
	handles[3].address_count = 3;
	handles[4].live_rails = 0;
	handles[5].live_rails = 4;
	for (size_t i = 0; i < sizeof(handles) / sizeof(handles[0]); i++)
		EXPECT(!addresses_unpack(&handles[i], &addresses));
}
