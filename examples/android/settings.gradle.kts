pluginManagement {
    repositories {
        google()
        mavenCentral()
        gradlePluginPortal()
    }
}

dependencyResolutionManagement {
    repositories {
        exclusiveContent {
            forRepository { maven { url = uri("../../build/dist/maven") } } // From `make aar`.
            filter { includeGroup("dev.twite") }
        }
        google()
        mavenCentral()
    }
}

rootProject.name = "twite-example"
