/* All of the harness, for a file of cases. */
#ifndef SUPPORT_SUITE_H
#define SUPPORT_SUITE_H

#include "support/case.h"
#include "support/channel.h"
#include "support/gpu.h"
#include "support/log.h"
#include "support/payload.h"
#include "support/peer.h"
#include "support/properties.h"
#include "support/random.h"
#include "support/rig.h"
#include "support/spy.h"
#include "support/stream.h"
#include "support/wait.h"

#endif
