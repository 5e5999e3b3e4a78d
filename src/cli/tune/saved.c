#include "cli/tune/saved.h"

#include <fnmatch.h>
#include <fts.h>
#include <string.h>

#include "cli/complain.h"
#include "cli/tune/output.h"

static int by_name(const FTSENT **one, const FTSENT **other)
{
	return strverscmp((*one)->fts_name, (*other)->fts_name);
}

static int read_entry(struct runs *runs, FTS *walk, FTSENT *entry)
{
	bool was_named = entry->fts_level == FTS_ROOTLEVEL;

	if (!was_named && (entry->fts_name[0] == '.' || !fnmatch("*.tuner", entry->fts_name, 0)))
		return fts_set(walk, entry, FTS_SKIP);
	switch (entry->fts_info) {
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		return fail("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
	case FTS_F:
	case FTS_SLNONE:
		return output_read(runs, entry->fts_path, was_named);
	case FTS_DEFAULT: /* A pipe that nobody has named might never end. */
		return was_named ? output_read(runs, entry->fts_path, true) : 0;
	default:
		return 0;
	}
}

int saved_read(struct runs *runs, char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name);
	int result = 0;

	if (!walk)
		return fail("cannot read %s: %m", path);
	for (FTSENT *entry; !result && (entry = fts_read(walk));)
		result = read_entry(runs, walk, entry);
	fts_close(walk);
	return result;
}
