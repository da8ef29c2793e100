plugins {
    id("com.android.application") version "8.9.1"
}

android {
    namespace = "dev.twite.example"
    compileSdk = 35

    defaultConfig {
        minSdk = 24
        targetSdk = 35
        versionCode = 1
        versionName = "1"
        testInstrumentationRunner = "androidx.test.runner.AndroidJUnitRunner"
    }

    // Your own app's models go in src/main/assets. This one shares those of the other examples.
    sourceSets["main"].assets.srcDirs("../digits", "../models")

    androidResources {
        // Twite then reads them in place. Compressed ones load too, but are unpacked first.
        noCompress += listOf("onnx", "pt2", "tflite")
        ignoreAssetsPatterns += listOf("!*.py", "!*.properties", "!.*", "!<dir>_*")
    }

    buildTypes {
        release {
            isMinifyEnabled = true
            proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"))
            signingConfig = signingConfigs.getByName("debug")
        }
    }
}

dependencies {
    implementation("dev.twite:twite-android:0.1.0")

    androidTestImplementation("androidx.test:runner:1.6.2")
}
