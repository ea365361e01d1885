<routes>
  <route id="straight" town="Eight">
    <weathers>
      <weather route_percentage="100" cloudiness="5" sun_altitude_angle="15"/>
      <weather route_percentage="0" cloudiness="70" sun_altitude_angle="70"/>
    </weathers>
    <waypoints>
      <position x="-40.0" y="2.0" z="0.0"/>
      <position x="40.0" y="2.0" z="0.0"/>
    </waypoints>
    <scenarios>
      <scenario name="ControlLoss_1" type="ControlLoss">
        <trigger_point x="-30.0" y="2.0" z="0.0" yaw="0"/>
      </scenario>
      <scenario name="Accident_1" type="Accident">
        <trigger_point x="20.0" y="2.0" z="0.0" yaw="0"/>
        <distance value="10"/>
      </scenario>
    </scenarios>
  </route>
  <route id="left" town="Eight">
    <waypoints>
      <position x="-40.0" y="2.0" z="0.0"/>
      <position x="2.0" y="-40.0" z="0.0"/>
    </waypoints>
    <scenarios>
      <scenario name="ControlLoss_2" type="ControlLoss">
        <trigger_point x="-30.0" y="2.0" z="0.0" yaw="0"/>
      </scenario>
    </scenarios>
  </route>
</routes>
