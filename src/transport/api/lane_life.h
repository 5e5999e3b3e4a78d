/* Opening and destroying a lane, which is where its layers are joined. Called without its lock. */
#ifndef WEFT_TRANSPORT_API_LANE_LIFE_H
#define WEFT_TRANSPORT_API_LANE_LIFE_H

#include "transport/lane/lane.h"

/*
 * `vital_rails` are those on which the caller could share another lane instead. If the NIC of one
 * of them has run out of anything, the result is success and no lane.
 */
enum status lane_open(struct device *device, enum traffic_class traffic_class, uint8_t vital_rails,
		      struct lane **lane);

void lane_destroy(struct lane *lane);

#endif
