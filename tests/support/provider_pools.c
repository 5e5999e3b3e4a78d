#include "support/provider_pools.h"

#include <dlfcn.h>
#include <link.h>
#include <rdma/fabric.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum { LARGE_FILL = 256 << 10, LARGE_BLOCK = 1 << 20, HUGE_PAGE = 2 << 20 };

static void *(*unchecked_memset)(void *, int, size_t);

static void *fill(void *block, int value, size_t size)
{
	return size < LARGE_FILL ? memset(block, value, size)
				 : unchecked_memset(block, value, size);
}

static int allocate(void **block, size_t alignment, size_t size)
{
	if (size < LARGE_BLOCK || alignment > HUGE_PAGE)
		return posix_memalign(block, alignment, size);
	size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;

	int error = posix_memalign(block, HUGE_PAGE, size);

	if (error)
		return error;
	madvise(*block, size, MADV_HUGEPAGE);
	madvise(*block, HUGE_PAGE,
		MADV_COLLAPSE); /* AddressSanitizer has touched the first page. */
	return 0;
}

static void *map(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
	void *block = mmap(address, size, access, flags, fd, offset);

	if (block != MAP_FAILED && size >= HUGE_PAGE && (flags & MAP_ANONYMOUS))
		madvise(block, size, MADV_HUGEPAGE);
	return block;
}

static void *replacement_for(const char *name)
{
	if (!strcmp(name, "memset"))
		return fill;
	if (!strcmp(name, "mmap"))
		return map;
	return !strcmp(name, "posix_memalign") ? allocate : NULL;
}

static uintptr_t dynamic_entry(const struct link_map *library, int tag)
{
	for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* Rewrites one of the library's own tables of imports, so that no other caller is affected. */
static void replace_imports(const struct link_map *library, int table_tag, int size_tag)
{
	const ElfW(Rela) *imports = (const void *)dynamic_entry(library, table_tag);
	const ElfW(Sym) *symbols = (const void *)dynamic_entry(library, DT_SYMTAB);
	const char *names = (const char *)dynamic_entry(library, DT_STRTAB);
	size_t count = imports ? dynamic_entry(library, size_tag) / sizeof(*imports) : 0;

	CHECK(symbols && names);
	for (size_t i = 0; i < count; i++) {
		void *function =
			replacement_for(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name);
		uintptr_t slot = library->l_addr + imports[i].r_offset;

		if (!function)
			continue;
		CHECK_OK(
			mprotect((void *)(slot - slot % getpagesize()), 1, PROT_READ | PROT_WRITE));
		*(void **)slot = function;
	}
}

void provider_pools_make_cheap(void)
{
	CHECK(fi_version()); /* Where that is weft's own function, it loads the library. */

	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	void *libfabric = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *library;

	CHECK(libc && libfabric);
	CHECK_OK(dlinfo(libfabric, RTLD_DI_LINKMAP, &library));
	unchecked_memset = dlsym(libc, "memset");
	replace_imports(library, DT_JMPREL, DT_PLTRELSZ);
	replace_imports(library, DT_RELA, DT_RELASZ); /* for a build with -fno-plt */
}
