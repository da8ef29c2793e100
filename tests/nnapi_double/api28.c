// Stands for Android 9, whose NNAPI makes compilations but cannot list or name a device.
#include <stdlib.h>

int ANeuralNetworksModel_create(void** model) {
  (void)model;
  abort();
}

int ANeuralNetworksCompilation_create(void* model, void** compilation) {
  (void)model;
  (void)compilation;
  abort();
}
