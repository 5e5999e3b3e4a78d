/*
 * libfabric allocates and zeroes megabytes for each endpoint and address vector. The page faults of
 * that, and ThreadSanitizer's shadow of it, would be most of a suite's processor time.
 */
#ifndef TESTS_SUPPORT_PROVIDER_POOLS_H
#define TESTS_SUPPORT_PROVIDER_POOLS_H

/*
 * From now on libfabric's large blocks get huge pages, and are filled unseen by a sanitizer. Its
 * other accesses to them are checked as before, and so is all that weft does.
 */
void provider_pools_make_cheap(void);

#endif
