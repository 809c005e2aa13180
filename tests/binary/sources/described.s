// A kernel whose descriptor is spelt out, so that the tests know what each field must read as.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
.amdhsa_code_object_version 5

.text
.globl described
.protected described
.p2align 8
.type described,@function
described:
  s_nop 7
  s_endpgm
.size described, 8

.data
.globl pointer
.p2align 3
pointer: .quad elsewhere + 16

.rodata
.p2align 6
.amdhsa_kernel described
  .amdhsa_group_segment_fixed_size 4096
  .amdhsa_private_segment_fixed_size 48
  .amdhsa_kernarg_size 40
  .amdhsa_user_sgpr_dispatch_ptr 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_user_sgpr_kernarg_preload_length 3
  .amdhsa_user_sgpr_kernarg_preload_offset 2
  .amdhsa_uses_dynamic_stack 1
  .amdhsa_enable_private_segment 1
  .amdhsa_system_sgpr_workgroup_id_z 1
  .amdhsa_system_vgpr_workitem_id 1
  .amdhsa_next_free_vgpr 37
  .amdhsa_next_free_sgpr 20
  .amdhsa_accum_offset 32
  .amdhsa_float_denorm_mode_32 1
  .amdhsa_ieee_mode 0
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: described
    .symbol: described.kd
    .args: [{.size: 8, .offset: 0, .value_kind: by_value}]
    .group_segment_fixed_size: 4096
    .private_segment_fixed_size: 48
    .kernarg_segment_size: 40
    .kernarg_segment_align: 8
    .wavefront_size: 64
    .max_flat_workgroup_size: 512
    .sgpr_count: 20
    .vgpr_count: 37
    .agpr_count: 5
    .vgpr_spill_count: 3
.end_amdgpu_metadata
