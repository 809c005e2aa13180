// Built once for each KERNEL, with no HIP headers, so that any target can be asked for.
extern "C" int hipSetupArgument(const void*, unsigned long, unsigned long);
extern "C" int hipLaunchByPtr(const void*);

__attribute__((global)) void KERNEL(float* values, int factor) { values[__builtin_amdgcn_workitem_id_x()] *= factor; }
