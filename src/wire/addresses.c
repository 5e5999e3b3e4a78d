#include "wire/addresses.h"

#include <string.h>

#include "base/macros.h"

/* What all the addresses have at one offset. The map has two bits for each. */
enum column { COLUMN_ZERO, COLUMN_EQUAL, COLUMN_DIFFERENT };

enum { COLUMNS_PER_BYTE = 4, ROOM = sizeof(((struct wire_handle *)0)->addresses) };

static_assert(MAX_ADDRESS / COLUMNS_PER_BYTE + MAX_ADDRESS <= ROOM, "one address always fits");

static bool is_zero(const uint8_t *address)
{
	static const uint8_t zeros[MAX_ADDRESS];

	return !memcmp(address, zeros, MAX_ADDRESS);
}

static enum column classify(const struct addresses *addresses, unsigned int rails,
			    unsigned int offset)
{
	uint8_t first = rails ? addresses->of_rail[__builtin_ctz(rails)][offset] : 0;

	for (; rails; rails &= rails - 1)
		if (addresses->of_rail[__builtin_ctz(rails)][offset] != first)
			return COLUMN_DIFFERENT;
	return first ? COLUMN_EQUAL : COLUMN_ZERO;
}

/* The rails whose bytes are stored for such a column. */
static unsigned int stored_rails(enum column column, unsigned int rails)
{
	return column == COLUMN_ZERO ? 0 : column == COLUMN_EQUAL ? rails & -rails : rails;
}

static bool pack_rails(const struct addresses *addresses, unsigned int rails, uint8_t *packed)
{
	unsigned int used = DIV_ROUND_UP(addresses->size, COLUMNS_PER_BYTE);

	memset(packed, 0, ROOM);
	for (unsigned int offset = 0; offset < addresses->size; offset++) {
		enum column column = classify(addresses, rails, offset);

		packed[offset / COLUMNS_PER_BYTE] |= column << 2 * (offset % COLUMNS_PER_BYTE);
		for (unsigned int left = stored_rails(column, rails); left; left &= left - 1) {
			if (used == ROOM)
				return false;
			packed[used++] = addresses->of_rail[__builtin_ctz(left)][offset];
		}
	}
	return true;
}

void addresses_pack(const struct addresses *addresses, struct wire_handle *handle)
{
	unsigned int count = addresses->count, live = 0;

	for (unsigned int rail = 0; rail < count; rail++)
		live |= (unsigned int)!is_zero(addresses->of_rail[rail]) << rail;
	while (!pack_rails(addresses, live, handle->addresses) && count)
		live &= (1u << --count) - 1;
	handle->address_size = (uint8_t)addresses->size;
	handle->address_count = (uint8_t)count;
	handle->rails = (uint8_t)addresses->rails;
	handle->live_rails = (uint8_t)live;
}

static bool unpack_column(const struct wire_handle *handle, unsigned int offset, unsigned int *used,
			  struct addresses *addresses)
{
	enum column column =
		handle->addresses[offset / COLUMNS_PER_BYTE] >> 2 * (offset % COLUMNS_PER_BYTE) & 3;
	unsigned int stored = stored_rails(column, handle->live_rails);
	uint8_t byte = 0;

	if (*used + (unsigned int)__builtin_popcount(stored) > ROOM)
		return false;
	for (unsigned int left = handle->live_rails; left; left &= left - 1) {
		if (stored & left & -left)
			byte = handle->addresses[(*used)++];
		addresses->of_rail[__builtin_ctz(left)][offset] = byte;
	}
	return true;
}

bool addresses_unpack(const struct wire_handle *handle, struct addresses *addresses)
{
	unsigned int used = DIV_ROUND_UP(handle->address_size, COLUMNS_PER_BYTE);
	bool is_valid = handle->address_size <= MAX_ADDRESS && handle->rails <= MAX_RAILS &&
			handle->address_count <= handle->rails && handle->live_rails &&
			!(handle->live_rails >> handle->address_count);

	*addresses = (struct addresses){ .rails = handle->rails,
					 .count = handle->address_count,
					 .size = handle->address_size };
	for (unsigned int offset = 0; is_valid && offset < addresses->size; offset++)
		is_valid = unpack_column(handle, offset, &used, addresses);
	return is_valid;
}

void addresses_of_greeting(const struct wire_greeting *greeting, struct addresses *addresses)
{
	size_t size = greeting->address_size;

	*addresses = (struct addresses){ .rails = greeting->header.count,
					 .count = greeting->header.count,
					 .size = greeting->address_size };
	for (size_t rail = 0; rail < addresses->count; rail++)
		memcpy(addresses->of_rail[rail], &greeting->addresses[2 * rail * size], size);
}
