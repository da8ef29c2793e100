# For scripts/java-test --shrunk. The tests play the app: only they are kept.
-keep class dev.twite.*Test, dev.twite.*Test$* { *; }
-keepclassmembers enum * {
    public static **[] values();
    public static ** valueOf(java.lang.String);
}
-keepattributes RuntimeVisible*Annotations, Signature, InnerClasses, EnclosingMethod
-keepdirectories
-repackageclasses
-allowaccessmodification
-dontnote

-libraryjars <java.home>/jmods/java.base.jmod(!**.jar;!module-info.class)
-libraryjars <java.home>/jmods/java.management.jmod(!**.jar;!module-info.class)
-libraryjars <java.home>/jmods/jdk.management.jmod(!**.jar;!module-info.class)
