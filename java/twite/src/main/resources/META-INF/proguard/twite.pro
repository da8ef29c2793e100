# Native methods are linked by name. Nothing else is, so all the rest may be renamed or removed.
-keepclasseswithmembernames class dev.twite.** {
    native <methods>;
}

# The annotations for nullability are needed only by compilers.
-dontwarn org.jspecify.annotations.**
