// Where the runner starts on 64-bit Arm: it hands `main` to the device's C library.
  .text
  .globl _start
  .type _start, %function
_start:
  mov x29, #0
  mov x30, #0
#ifdef __ANDROID__
  // The kernel's arguments, no exit handler, main, and the tables of constructors.
  mov x0, sp
  mov x1, #0
  adrp x2, main
  add x2, x2, :lo12:main
  adrp x3, no_constructors
  add x3, x3, :lo12:no_constructors
  b START

  .bss
  .balign 8
no_constructors:
  .zero 48

  // Android's linker reads the oldest API level here.
  .section .note.android.ident, "a", %note
  .balign 4
  .long 8, 4, 1
  .asciz "Android"
  .long 28
#else
  // main, argc, argv, two unused handlers, the loader's exit handler, and the end of the stack.
  mov x5, x0
  adrp x0, main
  add x0, x0, :lo12:main
  ldr x1, [sp]
  add x2, sp, #8
  mov x3, #0
  mov x4, #0
  mov x6, sp
  b START
#endif
