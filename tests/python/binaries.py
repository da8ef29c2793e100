"""Small native libraries and packages, written field by field from their specifications.

They have all that a loader reads before it runs anything, and no code.
"""

import io
import struct
import zipfile

MACHINES = {"arm64": (183, True), "armv7": (40, False), "x86_64": (62, True), "x86": (3, False)}
BIONIC = ("libc.so", "libm.so", "libdl.so")
DT_TEXTREL, DT_FLAGS, DT_RELR, DT_ANDROID_RELR = 22, 30, 36, 0x6FFFE000
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_TLS = 1, 2, 4, 7


class Image(bytearray):
    def put(self, data):
        """Appends at a multiple of 8, and returns where."""
        self.extend(bytes(-len(self) % 8) + data)
        return len(self) - len(data)


def elf(
    machine="arm64",
    *,
    needs=BIONIC,
    imports=(),
    weak=(),
    exports=(),
    soname=None,
    api=24,
    align=16384,
    shift=0,
    tags=(),
    flags=5,
    tls=False,
    sections=True,
    kind=3,
    text=b"",
):
    """An import may be `name@version`. `shift` moves a second segment's address from its offset."""
    number, wide = MACHINES.get(machine, (machine, True))
    word = "Q" if wide else "I"
    image, strings = Image(512), bytearray(1)

    def string(name):
        strings.extend(name.encode() + b"\0")
        return len(strings) - len(name.encode()) - 1

    def symbol(name, binding, section):
        if wide:
            return struct.pack("<IBBHQQ", string(name), binding << 4 | 2, 0, section, 0, 0)
        return struct.pack("<IIIBBH", string(name), 0, 0, binding << 4 | 2, 0, section)

    wanted = [(*name.partition("@")[::2], 1) for name in imports]
    wanted += [(*name.partition("@")[::2], 2) for name in weak]
    versions = sorted({version for _, version, _ in wanted} - {""})
    symbols = [symbol("", 0, 0)] + [symbol(name, binding, 0) for name, _, binding in wanted]
    symbols += [symbol(name, 1, 1) for name in exports]
    dynamic = [(1, string(name)) for name in needs] + list(tags)
    dynamic += [(14, string(soname))] if soname else []
    dynamic += [(6, image.put(b"".join(symbols)))]
    dynamic += [(4, image.put(struct.pack("<II", 1, len(symbols)) + bytes(4 + 4 * len(symbols))))]
    if versions:
        indices = [
            0,
            *(versions.index(v) + 2 if v else 1 for _, v, _ in wanted),
            *[1] * len(exports),
        ]
        needed = struct.pack("<HHIII", 1, len(versions), string(needs[0]), 16, 0)
        for index, version in enumerate(versions):
            following = 16 * (version != versions[-1])
            needed += struct.pack("<IHHII", 0, 0, index + 2, string(version), following)
        dynamic += [(0x6FFFFFF0, image.put(struct.pack(f"<{len(indices)}H", *indices)))]
        dynamic += [(0x6FFFFFFE, image.put(needed)), (0x6FFFFFFF, 1)]
    dynamic += [(5, image.put(strings)), (10, len(strings)), (0, 0)]
    table = b"".join(struct.pack(f"<{word}{word}", *entry) for entry in dynamic)
    image.put(text)

    # Each is its type, flags, offset, address, size and alignment.
    start = image.put(table)
    segments = [(PT_DYNAMIC, 6, start, start, len(table), 8)]
    if api:
        start = image.put(struct.pack("<III8sI", 8, 4, 1, b"Android", api))
        segments += [(PT_NOTE, 4, start, start, 24, 4)]
    segments += [(PT_TLS, 4, 0, 0, 0, 8)] * tls
    segments += [
        (PT_LOAD, flags, 0, 0, len(image), align),
        (PT_LOAD, 6, 0, 2**20 + shift, 8, align),
    ]
    headers = [
        struct.pack("<IIQQQQQQ", kind_, mode, offset, address, 0, size, size, alignment)
        if wide
        else struct.pack("<8I", kind_, offset, address, 0, size, size, mode, alignment)
        for kind_, mode, offset, address, size, alignment in segments
    ]
    size, section_size = (64, 64) if wide else (52, 40)
    first_section = image.put(bytes(section_size)) if sections else 0
    header = struct.pack(
        f"<4s5B7xHHI3{word}I6H",
        *(b"\x7fELF", 1 + wide, 1, 1, 0, 0, kind, number, 1, 0, size, first_section, 0, size),
        *(len(headers[0]), len(headers), section_size, int(sections), 0),
    )
    header += b"".join(headers)
    return header + bytes(image[len(header) :])


def glibc(machine="arm64", version="2.17", **options):
    """A desktop's library."""
    defaults = {"needs": ("libc.so.6", "libdl.so.2"), "imports": [f"dlopen@GLIBC_{version}"]}
    return elf(machine, **defaults | {"api": None} | options)


def dll(needs=("KERNEL32.dll",), exports=(), machine=0x8664):
    """One section, at offset 512 in the file and at 4096 in memory."""
    image = Image()

    def put(data):
        return 4096 + image.put(data)

    names = [put(name.encode() + b"\0") for name in exports]
    names_at = put(struct.pack(f"<{len(names)}I", *names))
    exports_at = put(struct.pack("<20xIIIII", len(names), len(names), 0, names_at, 0))
    thunks = put(bytes(8))
    rows = [struct.pack("<5I", thunks, 0, 0, put(name.encode() + b"\0"), thunks) for name in needs]
    imports_at = put(b"".join(rows) + bytes(20))
    optional = struct.pack("<H90x", 0x10B) if machine == 0x14C else struct.pack("<H106x", 0x20B)
    optional += struct.pack("<5I", 2, exports_at, 40, imports_at, 20 * len(rows) + 20)
    header = struct.pack("<2s58xI", b"MZ", 64)
    header += struct.pack("<4sHH12xHH", b"PE", machine, 1, len(optional), 0x2002) + optional
    header += struct.pack("<8sIIII16x", b".rdata", len(image), 4096, len(image), 512)
    return header.ljust(512, b"\0") + bytes(image)


def manifest(min_api=24, extracts=None, split=False):
    """A compiled AndroidManifest.xml with one element. Its attributes go by their ids alone."""
    attributes = [(0, 0x10, min_api)] + [(1, 0x12, 0xFFFFFFFF * bool(extracts))] * (
        extracts is not None
    )
    attributes += [(2, 0x12, 0xFFFFFFFF * split)]
    element = struct.pack("<iiHHH6x", -1, 0, 20, 20, len(attributes))
    element += b"".join(struct.pack("<iIiHBBI", -1, n, -1, 8, 0, t, v) for n, t, v in attributes)
    body = struct.pack("<HHI3I", 0x180, 8, 20, 0x0101020C, 0x010104EA, 0x01010591)
    body += struct.pack("<HHIIi", 0x102, 16, 16 + len(element), 1, -1) + element
    return struct.pack("<HHI", 3, 8, 8 + len(body)) + body


def package(entries, *, stored_at=None):
    """A zip archive. With `stored_at`, nothing is compressed, and each entry starts that far into a
    16 KB page."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in entries.items():
            entry = zipfile.ZipInfo(name)
            if stored_at is None:
                entry.compress_type = zipfile.ZIP_DEFLATED
            else:
                padding = (stored_at - buffer.tell() - 30 - len(name) - 4) % 16384
                entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(entry, data)
    return buffer.getvalue()


def only_finding(report):
    assert len(report["findings"]) == 1, report["findings"]
    return report["findings"][0]
