# Turns a HIP kernel's optimised AMD LLVM IR into IR for the host. The arithmetic is left as it is.
# Each llvm.amdgcn.NAME becomes a call of amdgcn.NAME, which intrinsics.cpp defines, and each kernel
# gets an entry in @emulated_kernels, through which runtime.cpp launches it.

/^(target |attributes |source_filename|\$|@llvm\.|@__hip_cuid|!llvm\.|!opencl\.)/ { next }

# An empty asm only steers the compiler.
/call void asm sideeffect "",/ { next }

{
  gsub(/ addrspace\([0-9]+\)|, addrspace\(5\)| immarg| #[0-9]+|,? comdat| syncscope\("[^"]*"\)/, "")
  gsub(/addrspacecast/, "bitcast")
  gsub(/@llvm\.amdgcn\./, "@amdgcn.")
}

/^define .*amdgpu_kernel / {
  sub(/^define .*amdgpu_kernel /, "define internal ")
  match($0, /@[^(]+/)
  names[++kernels] = substr($0, RSTART + 1, RLENGTH - 1)
  parameters = substr($0, RSTART + RLENGTH + 1)
  gsub(/ptr[^,]* byref\([^)]*\)/, "struct", parameters)
  gsub(/ byref\([^)]*\)/, "")
  gsub(/[a-z]+\([^)]*\)/, "", parameters)
  sub(/\).*/, "", parameters)
  signatures[kernels] = parameters
}

{ print }

END {
  for (k = 1; k <= kernels; k++) {
    printf "define internal void @enter.%d(ptr %%args) {\n", k
    count = split(signatures[k], parameter, ", ")
    values = ""
    for (i = 1; i <= count; i++) {
      split(parameter[i], words, " ")
      printf "  %%slot%d = getelementptr ptr, ptr %%args, i32 %d\n", i, i - 1
      printf "  %%at%d = load ptr, ptr %%slot%d\n", i, i
      if (words[1] != "struct") printf "  %%value%d = load %s, ptr %%at%d\n", i, words[1], i
      values = values (i > 1 ? ", " : "") (words[1] == "struct" ? "ptr %at" : words[1] " %value") i
    }
    printf "  call void @%s(%s)\n  ret void\n}\n", names[k], values
    printf "@name.%d = private constant [%d x i8] c\"%s\\00\"\n", k, length(names[k]) + 1, names[k]
    table = table "{ptr, ptr} {ptr @name." k ", ptr @enter." k "}, "
  }
  printf "@emulated_kernels = constant [%d x {ptr, ptr}] [%s{ptr, ptr} zeroinitializer]\n", kernels + 1, table
}
