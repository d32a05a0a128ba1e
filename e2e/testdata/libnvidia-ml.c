/* A stand-in libnvidia-ml with three cards, of which the first has fallen off the bus.
   With -DOLD_DRIVER it lacks the newer functions, and calling one would end the process. */
#include <stdint.h>
#include <stdio.h>

#define MIB (1024ULL * 1024)
enum { OK = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };
typedef struct { uint64_t total, free, used; } memory;
typedef struct { uint32_t version; uint64_t total, reserved, free, used; } memory_v2;

int nvmlInit(void) { return OK; }
int nvmlInit_v2(void) { return OK; }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return code == GPU_IS_LOST ? "GPU is lost" : "error"; }
int nvmlDeviceGetCount_v2(uint32_t *count) { *count = 3; return OK; }
int nvmlDeviceGetHandleByIndex_v2(uint32_t i, uintptr_t *device) { *device = i; return i == 0 ? GPU_IS_LOST : OK; }
int nvmlDeviceGetName(uintptr_t device, char *name, uint32_t size) { snprintf(name, size, "Stand-in RTX 4090"); return OK; }
int nvmlDeviceGetUUID(uintptr_t device, char *id, uint32_t size) { snprintf(id, size, "GPU-%d", (int)device); return OK; }
int nvmlDeviceGetMemoryInfo(uintptr_t device, memory *m) { *m = (memory){24564 * MIB, 24113 * MIB, 451 * MIB}; return OK; }

#ifndef OLD_DRIVER
int nvmlDeviceGetMemoryInfo_v2(uintptr_t device, memory_v2 *m) { *m = (memory_v2){m->version, 24564 * MIB, 450 * MIB, 24113 * MIB, 1 * MIB}; return OK; }
int nvmlDeviceGetUtilizationRates(uintptr_t device, uint32_t *rates) { return NOT_SUPPORTED; }
int nvmlDeviceGetTemperature(uintptr_t device, int sensor, uint32_t *celsius) { *celsius = 33; return OK; }
int nvmlDeviceGetPowerUsage(uintptr_t device, uint32_t *milliwatts) { *milliwatts = 21600; return OK; }
int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t device, uint64_t *reasons) { *reasons = 0x40; return OK; }
int nvmlDeviceGetTotalEccErrors(uintptr_t device, int type, int counter, uint64_t *count) { *count = device == 1; return OK; }
#endif
