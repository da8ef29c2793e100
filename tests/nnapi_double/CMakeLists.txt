# A test double of Android's libneuralnetworks.so. It shares no code with the library. Each build has
# a folder of its own, so that only a test which asks for it finds it.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(nnapi_double SHARED ${sources})
twite_unite(nnapi_double)
add_library(nnapi_double_api28 SHARED api28.c)
foreach(target nnapi_double nnapi_double_api28)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME neuralnetworks
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${target})
endforeach()
