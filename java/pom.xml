<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>dev.twite</groupId>
  <artifactId>twite-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <name>Twite</name>
  <description>Opens the model file you already have, runs it fast, and trains it on the device.</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <modules>
    <module>twite</module>
    <module>android</module>
    <module>android-app</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-01-01T00:00:00Z</project.build.outputTimestamp>
    <!-- Not "release", under which JSpecify's annotations cause a warning. Animal Sniffer holds the
         code to the API of Android 24, and so to that of Java 8. -->
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <!-- The checkout, for a module directly under java/. -->
    <twite.root>${project.basedir}/../..</twite.root>
    <twite.library.path>${twite.root}/build/release/lib/libtwite.so</twite.library.path>
    <twite.build>${twite.root}/build/java</twite.build>
  </properties>

  <dependencyManagement>
    <dependencies>
      <!-- Only for compiling: Kotlin reads these annotations by name, and needs no copy of them. -->
      <dependency>
        <groupId>org.jspecify</groupId>
        <artifactId>jspecify</artifactId>
        <version>1.0.0</version>
        <scope>provided</scope>
      </dependency>
      <dependency>
        <groupId>org.junit.jupiter</groupId>
        <artifactId>junit-jupiter</artifactId>
        <version>5.11.4</version>
        <scope>test</scope>
      </dependency>
      <!-- Android 7, which is API 24. -->
      <dependency>
        <groupId>org.robolectric</groupId>
        <artifactId>android-all</artifactId>
        <version>7.0.0_r1-robolectric-r1</version>
        <scope>provided</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <directory>${twite.build}/${project.artifactId}</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.13.0</version>
          <configuration>
            <compilerArgs>
              <!-- "options" would ask for a boot class path, and call Java 8 obsolete. -->
              <arg>-Xlint:all,-options</arg>
              <arg>-Werror</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.2</version>
          <configuration>
            <failIfNoTests>true</failIfNoTests>
            <argLine>-Xcheck:jni -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
            <systemPropertyVariables>
              <twite.root>${twite.root}</twite.root>
              <twite.library.path>${twite.library.path}</twite.library.path>
            </systemPropertyVariables>
            <environmentVariables>
              <TWITE_CACHE_FOLDER>${project.build.directory}/twite-cache</TWITE_CACHE_FOLDER>
            </environmentVariables>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-source-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <version>3.11.2</version>
          <configuration>
            <doclint>all,-missing</doclint>
            <quiet>true</quiet>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.3</version>
        </plugin>
        <plugin>
          <artifactId>maven-dependency-plugin</artifactId>
          <version>3.8.1</version>
        </plugin>
        <plugin>
          <groupId>org.codehaus.mojo</groupId>
          <artifactId>animal-sniffer-maven-plugin</artifactId>
          <version>1.24</version>
          <configuration>
            <signature>
              <groupId>net.sf.androidscents.signature</groupId>
              <artifactId>android-api-level-24</artifactId>
              <version>7.0_r2</version>
            </signature>
            <!-- Calls to a dependency pass unchecked, and this one has Android's hidden API too. -->
            <excludeDependencies>
              <excludeDependency>org.robolectric:android-all</excludeDependency>
            </excludeDependencies>
          </configuration>
          <executions>
            <execution>
              <phase>process-classes</phase>
              <goals>
                <goal>check</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>

  <profiles>
    <profile>
      <id>bench</id>
      <modules>
        <module>bench</module>
      </modules>
    </profile>
    <!-- scripts/jar sets this property to the folder of the libraries that it has checked. -->
    <profile>
      <id>natives</id>
      <activation>
        <property>
          <name>twite.natives</name>
        </property>
      </activation>
      <modules>
        <module>natives</module>
      </modules>
    </profile>
    <profile>
      <id>robolectric</id>
      <properties>
        <twite.natives>${twite.build}/natives</twite.natives>
        <maven.test.skip>true</maven.test.skip>
      </properties>
      <modules>
        <module>natives</module>
        <module>android-tests</module>
      </modules>
    </profile>
  </profiles>
</project>
