/* Code and initial data in ROM, where QEMU's virt board has its flash. */
ENTRY(reset)
MEMORY {
    rom (rx) : ORIGIN = 0x20000000, LENGTH = 64K
    ram (rw) : ORIGIN = 0x80000000, LENGTH = 16K
}
SECTIONS {
    .text : { *(.reset) *(.text* .rodata* .srodata*) . = ALIGN(8); } > rom
    .data : { data_start = .; *(.data* .sdata*) data_end = .; } > ram AT > rom
    .bss : { *(.bss* .sbss*) } > ram
    data_image = LOADADDR(.data);
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
