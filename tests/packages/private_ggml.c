/* Opens ggml privately, as a language binding does, has it load a plugin, and prints the plugin's first
 * device. usage: private_ggml LIBGGML PLUGIN */
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

int main(int count, char** arguments) {
  void* ggml = count == 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (ggml == NULL || dlsym(NULL, "ggml_version") != NULL) return 2;
  void* (*load)(const char*) = NULL;
  void* (*device_of)(void*, size_t) = NULL;
  const char* (*name_of)(void*) = NULL;
  *(void**)&load = dlsym(ggml, "ggml_backend_load");
  *(void**)&device_of = dlsym(ggml, "ggml_backend_reg_dev_get");
  *(void**)&name_of = dlsym(ggml, "ggml_backend_dev_name");
  void* plugin = load(arguments[2]);
  if (plugin == NULL) return 1;
  return puts(name_of(device_of(plugin, 0))) < 0;
}
