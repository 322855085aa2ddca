# What a program consists of. Reads `size -A -d`; `whole` is the file's size in bytes.
BEGIN {
    holds[".nv_fatbin"] = "device code"
    holds["__nv_relfatbin"] = "relocatable device code"
    holds[".cask_resource"] = "cuBLASLt's own store, which nvprune does not edit"
    holds[".text"] = "host code"
    holds[".rodata"] = holds[".lrodata"] = "constants"
    holds[".data"] = holds[".ldata"] = holds[".data.rel.ro"] = "data"
    holds[".eh_frame"] = "unwinding tables"
    holds[".rela.dyn"] = "relocations"
    row = "    %8.1f MB  %-15s %s\n"
}

# Zeroed sections take no room in the file.
NF == 3 && $2 ~ /^[0-9]+$/ && $1 !~ /bss$/ { bytes[$1] = $2 + 0 }

END {
    printf "    %8.1f MB  in all\n", whole / 1e6
    rest = whole
    for (shown = 0; shown < 6; shown++) {
        largest = ""
        for (name in bytes)
            if (largest == "" || bytes[name] > bytes[largest])
                largest = name
        if (largest == "" || bytes[largest] < whole / 100)
            break
        printf row, bytes[largest] / 1e6, largest, holds[largest]
        rest -= bytes[largest]
        delete bytes[largest]
    }
    printf "    %8.1f MB  the rest\n", rest / 1e6
}
