<!-- Hides Hadoop's file of this name, whose hundreds of settings Spark would copy into every job. -->
<configuration/>
