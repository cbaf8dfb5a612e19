/* graphs.h - memory that graphs allocate.
 *
 * A node takes nothing until its graph is uploaded or launched, and then from a store that the
 * device keeps for all graphs.  So the charge follows that store, however the node was made.
 */
#ifndef PRELOAD_GRAPHS_H
#define PRELOAD_GRAPHS_H

#include "preload/driver.h"

void graphs_trim(CUdevice device);

#endif
