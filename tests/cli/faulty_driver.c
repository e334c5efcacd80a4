// Wraps the OpenCL loader, and injects the fault or vendor behaviour that the environment variable FAULT names.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// From CL/cl.h and CL/cl_ext.h.
enum { DEVICE_NOT_FOUND = -1, MEM_OBJECT_ALLOCATION_FAILURE = -4, OUT_OF_RESOURCES = -5, OUT_OF_HOST_MEMORY = -6 };
enum { PLATFORM_NAME = 0x0902, TYPE = 0x1000, MAX_COMPUTE_UNITS = 0x1002, MAX_MEM_ALLOC_SIZE = 0x1010 };
enum { GLOBAL_MEM_SIZE = 0x101F, NAME = 0x102B, EXTENSIONS = 0x1030, DOUBLE_FP_CONFIG = 0x1032 };
enum { BOARD_NAME_AMD = 0x4038, NUM_EUS_PER_SUB_SLICE_INTEL = 0x4254 };
enum { TYPE_GPU = 4 };

#define ORIGINAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))
#define WRITE_STRING(text) write_info(text, sizeof text, value, size)
#define WRITE_NUMBER(type, number) write_info(&(type){number}, sizeof(type), value, size)

// FAULT may list several, separated by commas.
static int has_fault(const char *fault) {
    return strstr(getenv("FAULT"), fault) != NULL;
}

static int write_info(const void *info, size_t info_size, void *value, size_t *size) {
    if (value) memcpy(value, info, info_size);
    if (size) *size = info_size;
    return 0;
}

int clGetPlatformInfo(void *platform, uint32_t parameter, size_t capacity, void *value, size_t *size) {
    if (has_fault("rusticl") && parameter == PLATFORM_NAME) return WRITE_STRING("rusticl");
    return ORIGINAL(clGetPlatformInfo)(platform, parameter, capacity, value, size);
}

int clGetDeviceIDs(void *platform, uint64_t type, uint32_t capacity, void *devices, uint32_t *count) {
    if (has_fault("listing")) return OUT_OF_HOST_MEMORY;
    if (has_fault("no-devices")) return DEVICE_NOT_FOUND;
    return ORIGINAL(clGetDeviceIDs)(platform, type, capacity, devices, count);
}

int clGetDeviceInfo(void *device, uint32_t parameter, size_t capacity, void *value, size_t *size) {
    if (has_fault("markup-name") && parameter == NAME) return WRITE_STRING("=1+<b>/../&");
    if (has_fault("gpu") && parameter == TYPE) return WRITE_NUMBER(uint64_t, TYPE_GPU);
    if (has_fault("no-doubles") && parameter == DOUBLE_FP_CONFIG) return WRITE_NUMBER(uint64_t, 0);
    if (has_fault("small-buffers") && parameter == MAX_MEM_ALLOC_SIZE) return WRITE_NUMBER(uint64_t, 64 << 10);
    if (has_fault("small-memory") && parameter == GLOBAL_MEM_SIZE) return WRITE_NUMBER(uint64_t, 64 << 10);
    if (has_fault("amd") && parameter == EXTENSIONS) return WRITE_STRING("cl_khr_fp64 cl_amd_device_attribute_query");
    if (has_fault("amd") && parameter == NAME) return WRITE_STRING("gfx1100");
    if (has_fault("empty-board-name") && parameter == BOARD_NAME_AMD) return WRITE_STRING("");
    if (has_fault("amd") && parameter == BOARD_NAME_AMD) return WRITE_STRING("Radeon RX 7900 XTX");
    if (has_fault("intel") && parameter == EXTENSIONS) return WRITE_STRING("cl_intel_device_attribute_query");
    if (has_fault("intel") && parameter == MAX_COMPUTE_UNITS) return WRITE_NUMBER(uint32_t, 448);
    if (has_fault("intel") && parameter == NUM_EUS_PER_SUB_SLICE_INTEL) return WRITE_NUMBER(uint32_t, 8);
    return ORIGINAL(clGetDeviceInfo)(device, parameter, capacity, value, size);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t bytes, void *host_pointer, int *error) {
    if (!has_fault("allocation")) return ORIGINAL(clCreateBuffer)(context, flags, bytes, host_pointer, error);
    *error = MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

// Without its defines the source does not compile, so the build log is a real one.
int clBuildProgram(void *program, uint32_t count, void *devices, const char *options, void *callback, void *data) {
    return ORIGINAL(clBuildProgram)(program, count, devices, has_fault("build") ? "" : options, callback, data);
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t dimensions, void *offset, void *global_size,
                           void *local_size, uint32_t wait_count, void *wait_list, void *event) {
    if (has_fault("launch")) return OUT_OF_RESOURCES;
    return ORIGINAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global_size, local_size, wait_count,
                                            wait_list, event);
}
