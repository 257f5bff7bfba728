// The functions of the C library that the runner calls. It is built without any system's headers, and these are the
// same in Android's library and in glibc. stand_in.S lists them too.
#pragma once

using Size = __SIZE_TYPE__;
using Int64 = __INT64_TYPE__;

inline constexpr int kStderr = 2;
inline constexpr int kMonotonicClock = 1;
inline constexpr int kBindNow = 2;

struct File;
struct Timespec {
  long seconds;
  long nanoseconds;
};
struct Usage {
  long times[4];
  long peak_kibibytes;
  long others[13];
};

extern "C" {
[[noreturn]] void exit(int status);
void* calloc(Size count, Size size);
void free(void* memory);
int setenv(const char* name, const char* value, int replace);
int strcmp(const char* first, const char* second);
char* strrchr(const char* text, int letter);
char* strstr(const char* text, const char* part);
char* strtok_r(char* text, const char* separators, char** rest);
int atoi(const char* text);
int asprintf(char** text, const char* format, ...);
int dprintf(int descriptor, const char* format, ...);
char* realpath(const char* path, char* buffer);
File* fopen(const char* path, const char* mode);
long getline(char** line, Size* size, File* file);
Size fread(void* bytes, Size size, Size count, File* file);
Size fwrite(const void* bytes, Size size, Size count, File* file);
int fclose(File* file);
int clock_gettime(int clock, Timespec* time);
int getrusage(int who, Usage* usage);
void* dlopen(const char* name, int flags);
void* dlsym(void* library, const char* name);
char* dlerror();
}
