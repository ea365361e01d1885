<?xml version="1.0"?>
<routes>
  <route id="0" town="Eight">
    <waypoint x="-40.0" y="2.0" z="0.0" pitch="0.0" roll="0.0" yaw="0.0"/>
    <waypoint x="40.0" y="2.0" z="0.0" pitch="0.0" roll="0.0" yaw="0.0"/>
  </route>
  <route id="1" town="Eight">
    <weather cloudiness="90" precipitation="100" precipitation_deposits="80" sun_altitude_angle="10"/>
    <waypoint x="-40.0" y="2.0" z="0.0" pitch="0.0" roll="0.0" yaw="360.0"/>
    <waypoint x="2.0" y="-40.0" z="0.0" pitch="0.0" roll="0.0" yaw="-90.0"/>
  </route>
</routes>
