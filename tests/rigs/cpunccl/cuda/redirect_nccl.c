/*
 * libnccl carries a private, statically linked CUDA runtime, so preloading cannot replace its
 * calls. It keeps its symbol table, though. At start-up the first instructions of each of its
 * cuda* functions are overwritten, in this process's memory only, with a jump to the stand-in.
 */
#include "cpucuda.h"

#include <ctype.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef __x86_64__
#error "write_jump() emits x86-64 code"
#endif

#define LONGEST_PATCH 22

static struct {
	const char *path;
	uintptr_t load_address;
	const char *file;
	const Elf64_Sym *symbols;
	size_t symbol_count;
	const char *names;
} nccl;

static int note_if_nccl(struct dl_phdr_info *library, size_t size, void *unused)
{
	if (strncmp(basename(library->dlpi_name), "libnccl.so", strlen("libnccl.so")) != 0)
		return 0;
	nccl.path = library->dlpi_name;
	nccl.load_address = library->dlpi_addr;
	return 1;
}

static void read_symbol_table(void)
{
	struct stat status;
	int fd = open(nccl.path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status))
		die("cannot read %s: %m", nccl.path);
	const char *file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (file == MAP_FAILED)
		die("cannot map %s: %m", nccl.path);
	close(fd);
	nccl.file = file;

	const Elf64_Ehdr *header = (const void *)file;
	const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
	for (int i = 0; i < header->e_shnum; i++) {
		if (sections[i].sh_type != SHT_SYMTAB)
			continue;
		nccl.symbols = (const void *)(file + sections[i].sh_offset);
		nccl.symbol_count = sections[i].sh_size / sizeof(Elf64_Sym);
		nccl.names = file + sections[sections[i].sh_link].sh_offset;
		return;
	}
	die("%s is stripped; use a build that keeps its symbol table", nccl.path);
}

void *nccl_symbol(const char *name, size_t *size)
{
	for (size_t i = 0; i < nccl.symbol_count; i++) {
		const Elf64_Sym *symbol = &nccl.symbols[i];

		if (symbol->st_shndx == SHN_UNDEF ||
		    strcmp(nccl.names + symbol->st_name, name) != 0)
			continue;
		if (size)
			*size = symbol->st_size;
		return (void *)(nccl.load_address + symbol->st_value);
	}
	return NULL;
}

static void protect(void *code, int access)
{
	uintptr_t page = (uintptr_t)code & -(uintptr_t)getpagesize();

	if (mprotect((void *)page, (uintptr_t)code + LONGEST_PATCH - page, access))
		die("cannot change the protection of NCCL's code: %m");
}

static char *emit(char *code, const char opcode[2], const void *operand)
{
	memcpy(code, opcode, 2);
	memcpy(code + 2, &operand, sizeof(operand));
	return code + 2 + sizeof(operand);
}

/* Makes a function jump to target, with its first argument replaced if one is given. */
static void write_jump(void *function, const void *target, const void *first_argument)
{
	static const unsigned char jump_to_rax[] = { 0xff, 0xe0 };
	char *code = function;

	protect(function, PROT_READ | PROT_WRITE);
	if (first_argument)
		code = emit(code, "\x48\xbf", first_argument); /* movabs rdi */
	code = emit(code, "\x48\xb8", target);                 /* movabs rax */
	memcpy(code, jump_to_rax, sizeof(jump_to_rax));
	protect(function, PROT_READ | PROT_EXEC);
}

static void report_missing(const char *name)
{
	die("NCCL called %s, which is not implemented", name);
}

static void redirect_all(void)
{
	for (size_t i = 0; i < nccl.symbol_count; i++) {
		const Elf64_Sym *symbol = &nccl.symbols[i];
		const char *name = nccl.names + symbol->st_name;

		/* The few functions too short to patch are placeholders that return an error. */
		if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_size < LONGEST_PATCH ||
		    strncmp(name, "cuda", 4) != 0 || !isupper(name[4]))
			continue;
		void *function = (void *)(nccl.load_address + symbol->st_value);
		void *stand_in = own_function(name);
		if (stand_in)
			write_jump(function, stand_in, NULL);
		else
			write_jump(function, report_missing, name);
	}
}

/* Two calls differ in older runtimes, whose age shows in which functions they have. */
static void adapt_to_older_runtime(void)
{
	void *cuda12_properties = nccl_symbol("cudaGetDeviceProperties_v2", NULL);

	if (cuda12_properties) {
		write_jump(cuda12_properties, get_device_properties_before_cuda13, NULL);
	} else if (!nccl_symbol("cudaGetDriverEntryPointByVersion", NULL)) {
		write_jump(nccl_symbol("cudaGetDeviceProperties", NULL),
			   get_device_properties_before_cuda13, NULL);
		write_jump(nccl_symbol("cudaGetDriverEntryPoint", NULL),
			   get_driver_entry_point_cuda11, NULL);
	}
}

/* Points NCCL's entry for a function of another library, in its global offset table, at target. */
static void replace_import(const char *name, const void *target)
{
	const Elf64_Ehdr *header = (const void *)nccl.file;
	const Elf64_Shdr *sections = (const void *)(nccl.file + header->e_shoff);

	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		if (table->sh_type != SHT_RELA)
			continue;
		const Elf64_Shdr *imports = &sections[table->sh_link];
		const Elf64_Sym *symbols = (const void *)(nccl.file + imports->sh_offset);
		const char *names = nccl.file + sections[imports->sh_link].sh_offset;
		const Elf64_Rela *entry = (const void *)(nccl.file + table->sh_offset);

		for (size_t left = table->sh_size / sizeof(*entry); left; left--, entry++) {
			if (ELF64_R_TYPE(entry->r_info) != R_X86_64_JUMP_SLOT ||
			    strcmp(names + symbols[ELF64_R_SYM(entry->r_info)].st_name, name) != 0)
				continue;
			const void **slot = (void *)(nccl.load_address + entry->r_offset);

			protect(slot, PROT_READ | PROT_WRITE);
			*slot = target;
		}
	}
}

__attribute__((constructor)) static void redirect_nccl(void)
{
	if (!dl_iterate_phdr(note_if_nccl, NULL))
		return;
	read_symbol_table();
	replace_import("recv", calm_recv);
	replace_import("accept", calm_accept);
	if (env_int("CPUCUDA_NAP", 0))
		replace_import("sched_yield", calm_yield);
	if (!nccl_symbol("cudaMalloc", NULL))
		return; /* This NCCL uses the shared runtime, which is already the stand-in. */
	redirect_all();
	adapt_to_older_runtime();
}
