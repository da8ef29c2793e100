<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.twite</groupId>
    <artifactId>twite-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>twite-android-tests</artifactId>
  <name>The Android classes and the example app, under Robolectric</name>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <maven.test.skip>false</maven.test.skip>
    <!-- Maven puts no AAR on a class path, so their classes are unpacked here. -->
    <aars>${project.build.directory}/aars</aars>
    <sdks>${project.build.directory}/sdks</sdks>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.twite</groupId>
      <artifactId>twite-android-app</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.twite</groupId>
      <artifactId>twite-natives</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>robolectric</artifactId>
      <version>4.14.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>15-robolectric-12650502</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.1.0</version>
        <executions>
          <execution>
            <phase>generate-test-sources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <unzip src="${androidx.test:monitor:aar}" dest="${aars}/monitor" />
                <unzip src="${androidx.test.espresso:espresso-idling-resource:aar}" dest="${aars}/idling" />
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <!-- API 24 and API 35, so that Robolectric downloads nothing by itself. -->
            <id>sdks</id>
            <phase>generate-test-resources</phase>
            <goals>
              <goal>copy</goal>
            </goals>
            <configuration>
              <artifactItems>
                <artifactItem>
                  <groupId>org.robolectric</groupId>
                  <artifactId>android-all-instrumented</artifactId>
                  <version>7.0.0_r1-robolectric-r1-i7</version>
                </artifactItem>
                <artifactItem>
                  <groupId>org.robolectric</groupId>
                  <artifactId>android-all-instrumented</artifactId>
                  <version>15-robolectric-12650502-i7</version>
                </artifactItem>
              </artifactItems>
              <outputDirectory>${sdks}</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/src/test/java</root>
                <root>${twite.root}/examples/android/src/androidTest/java</root>
              </compileSourceRoots>
              <!-- Android's and Robolectric's classes name annotations that they do not bring. -->
              <compilerArgs combine.children="append">
                <arg>-Xlint:-classfile,-path</arg>
                <arg>-proc:none</arg>
                <arg>-Xbootclasspath/a:${aars}/monitor/classes.jar</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>-Xmx2g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC --add-opens=java.base/java.io=ALL-UNNAMED</argLine>
          <excludes>
            <!-- It is for a device. SmokeOnHostTest runs it here. -->
            <exclude>**/SmokeTest.java</exclude>
            <exclude>**/*$*</exclude>
          </excludes>
          <additionalClasspathElements>
            <element>${aars}/monitor/classes.jar</element>
            <element>${aars}/idling/classes.jar</element>
          </additionalClasspathElements>
          <systemPropertyVariables>
            <robolectric.offline>true</robolectric.offline>
            <robolectric.dependency.dir>${sdks}</robolectric.dependency.dir>
            <!-- The library comes from twite-natives, as in an app's own tests. -->
            <twite.library.path />
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
