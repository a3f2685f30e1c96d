<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>ochre</groupId>
    <artifactId>clients</artifactId>
    <version>1.0</version>
  </parent>

  <artifactId>older</artifactId>

  <properties>
    <boot.version>2.7.18</boot.version>
    <jedis.version>4.3.1</jedis.version>
    <lettuce.version>6.1.10.RELEASE</lettuce.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.springframework.session</groupId>
      <artifactId>spring-session-data-redis</artifactId>
    </dependency>
  </dependencies>
</project>
