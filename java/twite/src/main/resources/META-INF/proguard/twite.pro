# Native methods are linked by name. Nothing else is, so all the rest may be renamed or removed.
-keepclasseswithmembernames class dev.twite.** {
    native <methods>;
}

# Classes with native methods stay in the package. If the others left it, their method references
# to package-private methods would fail, since ProGuard does not widen the access for those.
-keeppackagenames dev.twite

# The annotations for nullability are needed only by compilers.
-dontwarn org.jspecify.annotations.**
