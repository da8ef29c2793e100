# The native half of the Java interface, which goes into the one shared library.

if(NOT ANDROID)
  # jni.h is the same for every target, so a cross build takes the host's.
  find_program(TWITE_JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
  file(REAL_PATH "${TWITE_JAVAC}" javac)
  cmake_path(GET javac PARENT_PATH jdk_bin)
  find_path(TWITE_JNI_INCLUDE_DIR jni.h HINTS $ENV{JAVA_HOME}/include ${jdk_bin}/../include
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  if(NOT TWITE_JNI_INCLUDE_DIR)
    twite_leave_out("the Java interface" "there is no jni.h; install a JDK, or set JAVA_HOME")
    return()
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(twite_jni OBJECT ${sources})
target_include_directories(twite_jni PRIVATE ../../include)
if(NOT ANDROID)
  target_include_directories(twite_jni SYSTEM PRIVATE platform ${TWITE_JNI_INCLUDE_DIR})
endif()
target_compile_definitions(twite_jni PRIVATE TWITE_BUILDING)
twite_trim_metadata(twite_jni)
twite_compile_for_size(twite_jni cold)
twite_unite(twite_jni)
target_sources(twite PRIVATE $<TARGET_OBJECTS:twite_jni>)

# The JVM unloads a library with its class loader, but the pool's threads go on running its code.
if(NOT WIN32 AND NOT APPLE)
  target_link_options(twite PRIVATE LINKER:-z,nodelete)
endif()
