// What a library needs from a Linux or Windows machine, beyond what all of them have.

#include "doctor/examination.h"
#include "doctor/names.h"

namespace twite::cli {
namespace {

// A Java program has these loaded already.
constexpr const char* kFromJava =
    "jvm.dll java.dll jawt.dll awt.dll libjvm.so libjava.so libjawt.so";

constexpr const char* kOnLinux =
    "ld-linux* ld-musl-* libc.so libc.so.6 libc.musl-* libm.so.6 libmvec.so.1 libdl.so.2 "
    "libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2 libgcc_s.so.1 libstdc++.so.6 libz.so.1";

// Windows 10 has these, and the universal C runtime, with nothing installed.
constexpr const char* kOnWindows =
    "api-ms-win-* ext-ms-* advapi32.dll avrt.dll bcrypt.dll bcryptprimitives.dll cabinet.dll "
    "cfgmgr32.dll combase.dll comctl32.dll comdlg32.dll crypt32.dll d2d1.dll d3d9.dll d3d11.dll "
    "d3d12.dll d3dcompiler_47.dll dbghelp.dll dnsapi.dll dsound.dll dwmapi.dll dwrite.dll "
    "dxcore.dll dxgi.dll gdi32.dll gdiplus.dll glu32.dll hid.dll imagehlp.dll imm32.dll "
    "iphlpapi.dll kernel32.dll kernelbase.dll mf.dll mfplat.dll mfreadwrite.dll mpr.dll "
    "mscoree.dll msimg32.dll msvcrt.dll mswsock.dll ncrypt.dll netapi32.dll normaliz.dll "
    "ntdll.dll ole32.dll oleaut32.dll opengl32.dll pdh.dll powrprof.dll propsys.dll psapi.dll "
    "rpcrt4.dll secur32.dll setupapi.dll shcore.dll shell32.dll shlwapi.dll ucrtbase.dll "
    "user32.dll userenv.dll usp10.dll uxtheme.dll version.dll winhttp.dll wininet.dll winmm.dll "
    "winspool.drv wintrust.dll wldap32.dll ws2_32.dll wsock32.dll wtsapi32.dll";

struct Provider {
  const char* patterns;
  Severity severity;
  const char* what;
  const char* cure;
};

// The first row that matches wins.
constexpr Provider kProviders[] = {
    {"nvcuda.dll cudart*.dll cublas*.dll cudnn*.dll cufft*.dll curand*.dll cusparse*.dll "
     "cusolver*.dll nvrtc*.dll nvinfer*.dll nvonnxparser*.dll libcuda.so* libcudart.so* libcublas* "
     "libcudnn* libcufft* libcurand* libcusparse* libcusolver* libnvrtc* libnvinfer* "
     "libnvonnxparser*",
     Severity::kFault, "NVIDIA's CUDA, so it loads only where that very version is installed",
     "take the build for the CPU, or install that CUDA and put it on the library path"},
    {"libgcc_s_*.dll libstdc++-6.dll libwinpthread-1.dll libgomp-1.dll libssp-0.dll "
     "libatomic-1.dll libc++.dll libunwind.dll",
     Severity::kFault, "MinGW's runtime, which Windows does not have",
     "link with -static, or ship those DLLs beside it"},
    {"ucrtbased.dll vcruntime*d.dll msvcp*0d*.dll msvcp*_1d.dll msvcr*0d.dll", Severity::kFault,
     "Visual C++'s debug runtime, which only Visual Studio installs", "ship a release build"},
    {"vcruntime*.dll msvcp*.dll msvcr*.dll vcomp*.dll concrt*.dll", Severity::kWarning,
     "Visual C++'s runtime, which a new Windows lacks and a JDK may have too old a copy of",
     "install the latest Visual C++ Redistributable, or build with /MT"},
    {"*", Severity::kWarning, "neither beside it nor known to come with the system",
     "ship it in the same folder, or have your users install it"},
};

void check_desktop_needs(const Library& library, const Neighbours& neighbours,
                         Examination& examination) {
  const bool windows = library.target.system == System::kWindows;
  std::vector<std::string> missing[std::size(kProviders)];
  for (const std::string& need : library.binary.needs) {
    const std::string name = windows ? lower_case(need) : need;
    if (need != file_name(need) || matches_any(kFromJava, name)) continue;
    if (matches_any(windows ? kOnWindows : kOnLinux, name)) continue;
    if (neighbours.find(name) != nullptr) continue;
    size_t row = 0;
    while (!matches_any(kProviders[row].patterns, name)) ++row;
    missing[row].push_back(need);
  }
  for (size_t row = 0; row < std::size(kProviders); ++row) {
    if (missing[row].empty()) continue;
    examination.add(kProviders[row].severity, "dependency", library.path,
                    "it needs " + some_of(missing[row]) + ": " + kProviders[row].what,
                    kProviders[row].cure);
  }
}

void check_glibc(const Library& library, Examination& examination) {
  const std::optional<std::string>& oldest = examination.arguments.glibc;
  const Binary& binary = library.binary;
  if (!oldest || library.target.system != System::kLinux) return;
  if (parse_version(binary.glibc) <= parse_version(*oldest)) return;
  std::vector<std::string> newer;
  for (const Binary::Import& symbol : binary.imports) {
    if (!symbol.version.starts_with("GLIBC_")) continue;
    if (parse_version(symbol.version.substr(6)) > parse_version(*oldest)) {
      newer.push_back(symbol.name + '@' + symbol.version);
    }
  }
  std::ranges::sort(newer);
  examination.fault("glibc", library.path,
                    "it needs glibc " + binary.glibc + ", but must load on " + *oldest +
                        (newer.empty() ? "" : ": it uses " + some_of(newer)),
                    "build it on a system with glibc " + *oldest + ", or against its sysroot");
}

}  // namespace

void check_desktop(const Library& library, const Neighbours& neighbours, Examination& examination) {
  check_desktop_needs(library, neighbours, examination);
  check_glibc(library, examination);
}

}  // namespace twite::cli
