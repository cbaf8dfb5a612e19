/* Every file that the kernel or a driver gives us. */
#include "fuzz.h"
#include "gpu/amd/metrics.h"
#include "gpu/drm/clients.h"
#include "node/cgroup.h"
#include "node/meter_sources.h"
#include "node/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0};
    struct drm_fdinfo info;
    struct proc_stat stat;
    struct cgroup cgroup;
    struct usage usage;

    buf_append(&text, data, size);
    amd_metrics_parse(data, size);
    proc_parse_stat(text.data, &stat);
    proc_parse_io(text.data, &usage);
    cgroup_locate(text.data, text.data, "memory", &cgroup, NULL);
    drm_parse_fdinfo(text.data, &info);
    require(info.engine_count <= DRM_MAX_ENGINES);
    meter_parse_cray_joules(text.data);
    meter_parse_infiniband_words(text.data);
    meter_parse_lustre_read(text.data);
    return 0;
}
