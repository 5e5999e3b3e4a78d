/* The stand-in for GDRCopy: the library's interface as of 2.5, and what a test can ask of it. */
#ifndef SOFTGDR_H
#define SOFTGDR_H

#include <stddef.h>
#include <stdint.h>

struct gdr_session;

/* The real handle is a structure of one long, which is passed as a pointer is. */
struct gdr_pin;

struct gdr_facts {
	uint64_t address, size;
	uint32_t page_size;
	uint64_t unused_cycles;
	uint32_t unused_rate;
	unsigned int is_mapped : 1, combines_writes : 1;
};

struct gdr_session *gdr_open(void);
int gdr_close(struct gdr_session *session);
int gdr_pin_buffer(struct gdr_session *session, unsigned long address, size_t size, uint64_t token,
		   uint32_t space, struct gdr_pin **pin);
int gdr_pin_buffer_v2(struct gdr_session *session, unsigned long address, size_t size,
		      uint32_t flags, struct gdr_pin **pin);
int gdr_unpin_buffer(struct gdr_session *session, struct gdr_pin *pin);
int gdr_map(struct gdr_session *session, struct gdr_pin *pin, void **mapping, size_t size);
int gdr_unmap(struct gdr_session *session, struct gdr_pin *pin, void *mapping, size_t size);
int gdr_get_info(struct gdr_session *session, struct gdr_pin *pin, struct gdr_facts *facts);
int gdr_get_info_v2(struct gdr_session *session, struct gdr_pin *pin, struct gdr_facts *facts);
int gdr_copy_to_mapping(struct gdr_pin *pin, void *to, const void *from, size_t size);
int gdr_copy_from_mapping(struct gdr_pin *pin, void *to, const void *from, size_t size);
void gdr_runtime_get_version(int *major, int *minor);
int gdr_driver_get_version(struct gdr_session *session, int *major, int *minor);

/* Sessions, pins and mappings that are open, all together. */
int64_t softgdr_live_objects(void);

#endif
