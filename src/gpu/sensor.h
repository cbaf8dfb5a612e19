/* sensor.h - how NVIDIA's power sensors behave, and how far they are off.
 * docs/energy.md gives the source of these figures. */
#ifndef GPU_SENSOR_H
#define GPU_SENSOR_H

#include "gpu/device.h"

enum sensor_family {
    SENSOR_KEPLER,
    SENSOR_MAXWELL, /* and the K80 */
    SENSOR_PASCAL,  /* and Volta */
    SENSOR_TURING,
    SENSOR_A100,
    SENSOR_AMPERE,
    SENSOR_ADA,
    SENSOR_HOPPER,
    SENSOR_LATER,

    /* For a log that names no model: what the behaviour of its readings leaves possible. */
    SENSOR_LIKE_PASCAL,
    SENSOR_LIKE_A100,
    SENSOR_LIKE_AMPERE,
    SENSOR_LIKE_AVERAGE,
    SENSOR_ANY,

    SENSOR_NONE /* not found */
};

/* Return the family's name, which recordings store.  The family must not be SENSOR_NONE. */
const char *sensor_family_name(enum sensor_family family);

/* Return the family with this name, or SENSOR_NONE. */
enum sensor_family sensor_family_named(const char *name);

/* Return the family of a product, named as the driver or a person spells it; or SENSOR_NONE. */
enum sensor_family sensor_family_of_model(const char *model);

/* Return the family of a compute capability. */
enum sensor_family sensor_family_of_capability(int major, int minor);

/* Return the highest power limit that a board of this family and name can be given, for a log that
 * does not have its limit.  The family may be SENSOR_NONE. */
double sensor_highest_limit_w(enum sensor_family family, const char *model);

/* Return the timing of the instantaneous reading, or of the plain one, which may be a long mean. */
struct gpu_sensor sensor_timing(enum sensor_family family, bool instant);

/* Return true if the sensor is known to follow the power all the time, even if its timing is not
 * known. */
bool sensor_is_smooth(enum sensor_family family);

struct sensor_error {
    double below_w, above_w;
};

/* Return how far below and above a reading the true power lay, on the family's boards that were
 * checked against a meter.  Return zeros if there were none. */
struct sensor_error sensor_published_error(enum sensor_family family, double reading_w);

/* Return NVML's mask of clock event reasons as bits of enum gpu_throttle. */
struct reading nvidia_throttle(struct reading reasons);

#endif
