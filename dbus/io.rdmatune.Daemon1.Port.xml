<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause -->
<!-- io.rdmatune.Daemon1(5) describes each member. -->
<node>
  <interface name="io.rdmatune.Daemon1.Port">
    <property name="Device" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
    <property name="Port" type="y" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>
    <property name="Verdict" type="s" access="read"/>
    <property name="Evidence" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    </property>
    <property name="Advice" type="s" access="read"/>
    <property name="LinkLayer" type="s" access="read"/>
    <property name="Active" type="b" access="read"/>
    <property name="MTU" type="u" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    </property>
    <property name="Outages" type="t" access="read"/>
    <property name="LearnedSurviveUSec" type="t" access="read"/>
    <property name="LearnedConnectUSec" type="t" access="read"/>
  </interface>
</node>
