// A library to link against, in place of the device's libc or libdl. It has their names, and no code.
#ifdef LIBDL
.irp name, dlopen, dlsym, dlerror
#else
.irp name, START, exit, calloc, free, setenv, strcmp, strrchr, strtok_r, atoi, asprintf, dprintf, realpath, fopen, \
    getline, fread, fwrite, fclose, strstr, clock_gettime, getrusage, memcpy, memset
#endif
  .globl \name
  .type \name, %function
\name:
  ret
.endr
