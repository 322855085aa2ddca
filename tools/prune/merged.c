#include "prune/merged.h"

#include <ar.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* nvcc puts one record of this size there for each source file. */
static const char section_name[] = ".nvFatBinSegment";
enum { RECORD_BYTES = 24 };

static bool read_at(FILE *file, uint64_t offset, void *data, size_t size)
{
    return offset <= INT64_MAX && fseeko(file, (off_t)offset, SEEK_SET) == 0 &&
           fread(data, size, 1, file) == 1;
}

static bool is_merged(FILE *file, uint64_t start)
{
    Elf64_Ehdr header;
    Elf64_Shdr first, names, section;
    if (!read_at(file, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_at(file, start + header.e_shoff, &first, sizeof first))
        return false;
    /* Numbers too large for the header are in the first section's. */
    uint64_t table = start + header.e_shoff, records = 0;
    uint64_t count = header.e_shnum ? header.e_shnum : first.sh_size;
    uint64_t names_index = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    if (!read_at(file, table + names_index * sizeof names, &names, sizeof names))
        return false;
    for (uint64_t i = 0;
         i < count && read_at(file, table + i * sizeof section, &section, sizeof section); i++) {
        char name[sizeof section_name];
        if (section.sh_type == SHT_PROGBITS && section.sh_size % RECORD_BYTES == 0 &&
            read_at(file, start + names.sh_offset + section.sh_name, name, sizeof name) &&
            memcmp(name, section_name, sizeof name) == 0)
            records += section.sh_size / RECORD_BYTES;
    }
    return records > 1;
}

static bool archive_has_merged(FILE *file)
{
    struct ar_hdr member;
    for (uint64_t at = SARMAG; read_at(file, at, &member, sizeof member);) {
        char digits[sizeof member.ar_size + 1] = "";
        memcpy(digits, member.ar_size, sizeof member.ar_size);
        long long size = strtoll(digits, NULL, 10);
        if (size < 0)
            return false;
        if (is_merged(file, at + sizeof member))
            return true;
        at += sizeof member + (uint64_t)(size + size % 2);
    }
    return false;
}

bool has_merged_objects(const char *path)
{
    char magic[SARMAG];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_archive = read_at(file, 0, magic, sizeof magic) && memcmp(magic, ARMAG, SARMAG) == 0;
    bool found = is_archive ? archive_has_merged(file) : is_merged(file, 0);
    fclose(file);
    return found;
}
